app("wide")

Line = record("Line", sku = str, count = field(int, min = 1), cents = int)
Order = record("Order", id = str, lines = list_of(Line))

notes = rag("notes", folder = "notes", top_k = 4)

def price(order):
    return {"id": order.id, "cents": sum([line.count * line.cents for line in order.lines])}

def approved(order):
    return pause("manager", order.id, to = "caller").approved

def shipped(_):
    return wait_for("parcel", str)

def refuse(_):
    fail("out of stock")

def note(line):
    kv.set(run.root_id, line.sku)
    return line.cents

def customer(_):
    return auth.allow("shop", owner = "till")

total = workflow("total", price, input = Order)
offered = [
    total,
    workflow("approve", approved, input = Order),
    workflow("ship", shipped, input = Order),
    workflow("broken", [price, refuse], input = Order),
    workflow("by_line", [lambda order: order.lines, each(note), len], input = Order),
    notes,
]

a2a.expose(offered, caller = customer)
mcp.expose(offered, caller = customer)
webhook(total, "/hooks/total")
orchestrator(routes = [
    route("orders", lambda turn: "on its way", examples = ["Where is my parcel?"]),
    route("general", lambda turn: "hello", default = True),
], caller = customer)
