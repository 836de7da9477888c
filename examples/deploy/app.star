"""An app for many machines: each line of an order is priced on whichever worker has a free slot."""

app("orders", version = "1.0.0")

Line = record("Line", cents = field(int, min = 0), count = field(int, min = 1))
Order = record("Order", lines = list_of(Line))

def price(line):
    return line.cents * line.count

def add_up(prices):
    return sum(prices)

total = workflow(
    "total",
    description = "Gives an order's total, in cents",
    input = Order,
    output = int,
    flow = [lambda order: order.lines, each(workflow("line", price), placement = "any"), add_up],
)

mcp.expose([total], caller = auth.api_keys({secret("ACME_KEY"): "acme"}))
