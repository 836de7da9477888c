"""A workflow that greets someone, and remembers how often it has."""

app("my-app", version = "0.1.0")

Visitor = record("Visitor", name = field(str, min = 1, doc = "Who to greet"))
Greeting = record("Greeting", text = str, visits = int)

def count_visit(visitor):
    """Counts in kv, which outlives runs. Neither a crash nor another run can upset the count."""
    while True:
        before = kv.get(visitor.name)
        visits = (before or 0) + 1
        if kv.swap(visitor.name, before, visits):
            return visits

def say_hello(visits):
    return Greeting(text = "Hello, %s!" % run.input.name, visits = visits)

greet = workflow(
    "greet",
    description = "Greets someone by name.",
    input = Visitor,
    output = Greeting,
    flow = [count_visit, say_hello],
)

mcp.expose([greet])
