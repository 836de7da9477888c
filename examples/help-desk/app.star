app("help-desk", version = "1.0.0")

SYSTEMS = ["email", "vpn", "payroll"]

def reset_password(turn):
    """Passwords, locked accounts and trouble signing in."""
    named = [s for s in SYSTEMS if s in turn.raw_input.lower()]
    if named:
        return "I have sent %s a link to reset the %s password." % (turn.display_name or "you", named[0])
    asked = turn.workflow_state.get("asked", 0)
    if asked >= 2:
        return "I cannot tell which system that is. Please call the service desk."
    return Reply(
        content = "Which system is it: %s?" % ", ".join(SYSTEMS),
        workflow_complete = False,
        workflow_state = {"asked": asked + 1},
    )

def time_off(turn):
    """Vacation, sick leave and public holidays."""
    number = re.findall(r"\d{1,3}", turn.raw_input)
    if not number:
        return Reply(content = "How many days would you like to take?", workflow_complete = False)
    days = int(number[0])

    # A person decides on long leave. The conversation waits, across restarts.
    if days > 10 and not pause("manager", {"employee": turn.employee_id, "days": days}, timeout = "7d").approved:
        return "Your manager declined the %d days." % days
    return "Your %d days are booked." % days

def expenses(_turn):
    """Expense claims, receipts and reimbursement."""
    return "Send your receipts to the finance team within 30 days. Claims are paid with the next salary."

def general(_turn):
    return "I can help with passwords, time off and expenses. What do you need?"

orchestrator(
    # With no model, the classifier matches the words of descriptions and examples.
    model = env("MODEL", default = "") or None,
    routes = [
        route(
            "password",
            reset_password,
            display_name = "Passwords",
            examples = ["Reset my password", "I am locked out of my account", "I forgot my login", "I cannot log in"],
            clarify = True,
        ),
        route(
            "time-off",
            time_off,
            display_name = "Time off",
            examples = ["I want to book vacation days", "Request leave next week", "I am sick today", "Take a day off"],
            clarify = True,
        ),
        route(
            "expenses",
            expenses,
            display_name = "Expenses",
            examples = ["How do I claim travel costs?", "Get reimbursed for a hotel", "Submit an expense report"],
            clarify = True,
        ),
        route("general", general, display_name = "General help", default = True),
    ],
)
