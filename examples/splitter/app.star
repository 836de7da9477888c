# A task that splits itself until each part is small enough to do. Each part is a
# child run, queued for whichever worker has a free slot.
#
#   agrun examples/splitter --input '{"low": 0, "high": 200000}'

app("splitter", version = "1.0.0")

Span = record("Span", low = field(int, min = 0), high = int)

MAX_DEPTH = 4
SMALL = 10000

def is_prime(n):
    divisor = 2
    while divisor * divisor <= n:
        if n % divisor == 0:
            return False
        divisor += 1
    return n > 1

def size(span):
    return "small" if span.high - span.low <= SMALL or run.depth == MAX_DEPTH else "large"

def count(span):
    return len([n for n in range(span.low, span.high) if is_prime(n)])

def split(span):
    cuts = [span.low + (span.high - span.low) * i // 4 for i in range(5)]
    return [Span(low = cuts[i], high = cuts[i + 1]) for i in range(4)]

def add(counts):
    return sum(counts)

workflow(
    "primes",
    description = "Counts the primes from low up to high",
    input = Span,
    output = int,
    max_depth = MAX_DEPTH,
    max_concurrent_executions = 6,
    flow = switch({"small": count, "large": [split, each(this_workflow, placement = "any"), add]}, by = size),
)
