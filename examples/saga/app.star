# An order saga: reserve stock, charge the card, ship. If a step fails or the run is
# cancelled, the steps before it are undone, newest first.
#
#   agrun examples/saga --input '{"sku": "lamp", "count": 2, "country": "SE"}'
#   agrun examples/saga --input '{"sku": "lamp", "count": 2, "country": "AQ"}'    # undone
#   agrun examples/saga --input '{"sku": "lamp", "count": 9, "country": "SE"}'    # asks first
#
# Stock and payments are kept in kv, so that it runs with no server. In a real shop
# each of these functions would be an http.post.

app("saga", version = "1.0.0")

Order = record("Order", sku = enum("lamp", "desk"), count = field(int, min = 1), country = str)
Payment = record("Payment", id = str, cents = int)
Shipped = record("Shipped", payment = Payment, parcel = str)
Refused = record("Refused", reason = str)

PRICES = {"lamp": 2500, "desk": 18000}
OPENING_STOCK = 20

def change_stock(sku, by):
    while True:
        stored = kv.get("stock/" + sku)
        left = (OPENING_STOCK if stored == None else stored) + by
        if left < 0:
            fail("only %d of %s left" % (left - by, sku), code = "order.out-of-stock")
        if kv.swap("stock/" + sku, stored, left):
            return left

def reserve(order):
    print("reserved; in stock:", change_stock(order.sku, -order.count))
    return order

def release(order):
    print("released; in stock:", change_stock(order.sku, order.count))

def approve(order):
    cents = PRICES[order.sku] * order.count
    if cents > 20000 and not pause("large-order", order, timeout = "48h").approved:
        fail("a manager declined the order", code = "order.declined")
    return cents

def charge(cents):
    payment = Payment(id = run.key, cents = cents)
    kv.set("payment/" + payment.id, payment)
    print("charged", format(cents / 100, ",.2f"))
    return payment

def refund(payment):
    kv.delete("payment/" + payment.id)
    print("refunded", format(payment.cents / 100, ",.2f"))

def ship(payment):
    if run.input.country == "AQ":
        fail("no carrier delivers to " + run.input.country, code = "order.no-carrier")
    return Shipped(payment = payment, parcel = "P-" + payment.id[:8])

workflow(
    "order",
    input = Order,
    output = one_of(Shipped, Refused),
    flow = step(
        [step(reserve, undo = release), approve, step(charge, undo = refund), ship],
        name = "fulfil",
        on_error = {"order": lambda error: Refused(reason = error.message)},
    ),
)
