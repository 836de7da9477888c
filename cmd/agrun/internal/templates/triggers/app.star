"""A webhook counts orders, and a cron reports the total each morning."""

app("my-app", version = "0.1.0")

Order = record("Order", id = str, cents = field(int, min = 0))

def add_order(order):
    while True:
        total = kv.get("total")
        if kv.swap("total", total, (total or 0) + order.cents):
            return order.id

def report(_):
    return "Sales so far: $" + format(kv.get("total", 0) / 100, ",.2f")

# Only this machine may deliver. Before others do, add a caller: agrun doc auth.signature
webhook(workflow("order", add_order, input = Order), id = lambda request: request.json()["id"])

cron(workflow("report", report), "0 9 * * *", tz = "UTC")
