"""A payout that waits for a manager when it is large, and is paid once whatever crashes."""

app("my-app", version = "0.1.0")

Payout = record("Payout", to = str, cents = field(int, min = 1))

BANK = env("BANK_URL", default = "https://bank.example")

def approve(payout):
    if payout.cents > 10000 and not pause("manager", payout, timeout = "72h").approved:
        fail("a manager declined it", code = "payout.declined")
    return payout

def pay(payout):
    # idempotent says that the bank honours Idempotency-Key, so a repeat is safe.
    headers = {"Authorization": "Bearer " + secret("BANK_TOKEN")}
    return http.post(BANK + "/payments", json = payout, headers = headers, idempotent = True).json()

payout = workflow(
    "payout",
    description = "Pays someone, once a manager has approved a large amount.",
    input = Payout,
    flow = [approve, step(pay, retry = 3)],
)

mcp.expose([payout])
