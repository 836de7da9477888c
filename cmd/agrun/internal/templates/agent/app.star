"""An agent that answers customers from a folder of documents, and can look up an order."""

app("my-app", version = "0.1.0")

ORDERS = {"A1": "shipped on Monday", "B2": "waiting for stock"}

def order_status(query):
    """Says where an order is."""
    return ORDERS.get(query.order_id, "no such order")

assistant = agent(
    "assistant",
    description = "Answers a customer's question.",
    model = env("MODEL", default = "anthropic/claude-sonnet-4-6"),
    prompt = read("prompt.md"),
    context = [rag("knowledge", folder = "knowledge", top_k = 3)],
    tools = [tool(order_status, input = record("OrderQuery", order_id = str))],
)

# The most that one run may spend.
budget(usd = 0.25)

mcp.expose([assistant])
