"""A returns desk. `issue_credit` and `help_articles` come from the Go service."""

app("returns")

Return = record("Return", order_id = str, cents = field(int, min = 1))

LIMIT = int(env("APPROVAL_CENTS", default = "10000"))

articles = rag("articles", description = "Searches the help articles.", retrieve = help_articles, top_k = 2)

def approve(request):
    if request.cents > LIMIT and not pause("manager", request, timeout = "72h").approved:
        fail("a manager declined it", code = "return.declined")
    return {"order_id": request.order_id, "cents": request.cents}

take_return = workflow(
    "take_return",
    description = "Credits a returned order, once a manager has approved a large amount.",
    input = Return,
    flow = [approve, issue_credit],
)

mcp.expose([take_return, articles])
