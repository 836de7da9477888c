# A batch job over 10,000 invoices, under a budget. A bad invoice is reported and
# does not stop the rest. Kill it halfway and run the same command again: it goes
# on where it was, and no invoice is booked or paid for twice.
#
#   agrun examples/batch --id january

app("batch", version = "1.0.0")

Job = record("Job", invoices = field(int, default = 10000, min = 1, max = 100000))
Invoice = record("Invoice", number = int, cents = int)
Report = record("Report", booked = int, total = str, rejected = list_of(str))

def list_invoices(job):
    return [Invoice(number = n, cents = n * 7919 % 2500) for n in range(1, job.invoices + 1)]

def book(invoice):
    """Books one invoice."""
    if invoice.cents == 0:
        fail("invoice %d is for nothing" % invoice.number, code = "invoice.empty")
    kv.set("booked/%s/%d" % (run.root_id, invoice.number), invoice.cents)
    return invoice.cents

def report(results):
    booked = [r.value for r in results if r.ok]
    return Report(
        booked = len(booked),
        total = format(sum(booked) / 100, ",.2f"),
        rejected = [r.error.message for r in results if not r.ok],
    )

workflow(
    "nightly",
    input = Job,
    output = Report,
    budget = budget(2),
    flow = [
        list_invoices,
        each(tool(book, input = Invoice, price = 0.0001), max_concurrency = 64, on_error = "collect"),
        report,
    ],
)
