"""Answers questions from a company handbook.

    agrun examples/handbook/app.star "how many vacation days do I get"

That prints the passages that answer the question, and needs no key. Two settings change it:

    MODEL=anthropic/claude-sonnet-4-6   has an agent answer and cite, given that provider's key
    DOCS=path/to/folder                 searches your own documents
"""

app("handbook")

MODEL = env("MODEL", default = "")
DOCS = env("DOCS", default = "")

# A path in an app is relative to its file; one typed in a shell is relative to where you are.
if DOCS and not DOCS.startswith("/"):
    DOCS = env("PWD") + "/" + DOCS

handbook = rag("handbook", description = "The company handbook", folder = DOCS or "handbook", top_k = 3)

def show(hits):
    """Lists passages under their sources."""
    if not hits:
        return "Nothing in the handbook matches that."
    return "\n\n".join(["[%s]\n%s" % (hit.source, hit.text) for hit in hits])

def check_citations(answer):
    """Refuses an answer that cites a passage which the agent was never shown."""
    shown = [hit.source for hit in run.sources("assistant")]
    for source in answer.sources:
        if source not in shown:
            fail("the answer cites %s, which no search returned" % source, code = "answer.unfounded")
    if not answer.sources:
        return answer.text
    return answer.text + "\n\nSources:\n" + "\n".join(["- " + source for source in answer.sources])

flow = [handbook, show]

if MODEL:
    assistant = agent(
        "assistant",
        model = MODEL,
        prompt = read("assistant.md"),
        context = [handbook],
        tools = [handbook],
        output = record(
            "Answer",
            text = str,
            sources = field(list_of(str), doc = "The source of each passage that the answer relies on"),
        ),
    )
    flow = [assistant, check_citations]

ask = workflow("ask", flow, input = str, output = str, description = "Answers a question from the handbook.")
