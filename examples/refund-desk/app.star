"""A refund desk: an agent decides by the policy, a manager approves large refunds, and plain code pays."""

app("refund-desk", version = "1.0.0")

Ticket = record("Ticket", order_id = str, message = field(str, doc = "What the customer wrote"))
Refund = record(
    "Refund",
    order_id = str,
    cents = field(int, min = 1),
    clause = field(str, default = "", doc = "The policy clause that grants it, such as R2"),
)
Refusal = record("Refusal", reason = str)
Receipt = record("Receipt", payment_id = str)

SHOP = env("SHOP_URL", default = "http://127.0.0.1:9000")
AUTH = {"Authorization": "Bearer " + secret("SHOP_TOKEN")}

policy = rag("policy", description = "The refund policy", folder = "policy", top_k = 4)

def lookup_order(query):
    """Finds an order by its id."""
    return http.get(SHOP + "/orders", params = {"id": query.order_id}, headers = AUTH).json()

def keep_cited_clauses(messages):
    """Shortens an old conversation to the clauses that were cited and what was last said."""
    cited = " ".join([m.text for m in messages if m.role == "assistant"]).lower()
    clauses = {}
    for m in messages:
        if m.role == "context":
            for passage in m.text.removeprefix("[").split("\n\n["):
                # A source is like refunds.md#r2-damaged-or-faulty-items.
                clause = passage.partition("#")[2].partition("-")[0]
                if clause and clause in cited:
                    clauses[clause] = Message(role = "context", text = "[" + passage)
    said = [m for m in messages if m.role in ("user", "assistant")]
    return clauses.values() + said[-4:]

triage = agent(
    "triage",
    model = env("MODEL", default = "anthropic/claude-sonnet-4-6"),
    prompt = read("triage.md"),
    input = Ticket,
    message = lambda ticket: "Order %s: %s" % (ticket.order_id, ticket.message),
    tools = [tool(lookup_order, input = record("OrderQuery", order_id = str))],
    context = [policy],
    memory = memory(max_tokens = int(env("MEMORY_SIZE", default = "4000")), keep_last = 1, compact = keep_cited_clauses),
    output = one_of(Refund, Refusal),
)

def pay(refund):
    # A customer can talk a model into anything, so what bounds a payment is code.
    if refund.order_id != run.input.order_id:
        return Refusal(reason = "the refund is for another order than the ticket")
    if refund.cents > 10000 and not pause("manager", refund, timeout = "72h").approved:
        return Refusal(reason = "declined by a manager")
    paid = http.post(SHOP + "/refunds", json = refund, headers = AUTH, idempotent = True)
    return Receipt(payment_id = paid.json()["id"])

refund = workflow(
    "refund",
    description = "Decides a refund request, and pays it if it is due.",
    input = Ticket,
    output = one_of(Receipt, Refusal),
    budget = budget(usd = 0.50),
    flow = [
        triage,
        switch({Refund: step(pay, retry = 3), Refusal: []}),
    ],
)

mcp.expose([refund, policy], caller = auth.api_keys({secret("ACME_KEY"): "acme"}))
