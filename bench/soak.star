# The app of the soak suite, which rewrites EDITION for each reload.
EDITION = 0
BANK = env("BANK_URL")

app("soak", retention = "10s")
provider("mock", base_url = env("MODEL_URL"), prices = {"*": {"input": 3, "output": 15}})
budget(1000, per = "tenant", period = "5s")

Order = record("Order", id = str, ending = enum("ship", "refuse", "approve", "cancel"))

# None of the three is idempotent, so the bank sees any repeat.
def pay(order):
    run.charge(0.001)
    http.post(BANK + "/pay/" + order.id)
    return order

def refund(order):
    http.post(BANK + "/refund/" + order.id)

def ship(order):
    http.post(BANK + "/ship/" + order.id)

def decide(order):
    if order.ending == "refuse":
        fail("out of stock")
    elif order.ending == "ship":
        sleep("150ms")
    else:
        pause(order.ending)
    return order

order = workflow("order", input = Order, flow = [
    step(pay, undo = refund),
    decide,
    step(workflow("shipping", ship), placement = "any"),
])
manual = rag("manual", folder = "manual", top_k = 2)
talker = agent("talker", model = "mock/m", tools = [tool(lambda _: "seen", name = "look")])
edition = workflow("edition", lambda _: EDITION, input = record("Nothing"))

staff = auth.api_keys({secret("KEY"): auth.allow("shop", operator = True)})
a2a.expose([order, talker], caller = staff)
mcp.expose([order, manual, edition], caller = staff)
webhook(order, "/hooks/order", caller = staff)
ui(components = [order], caller = staff)
