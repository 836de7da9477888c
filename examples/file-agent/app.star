app("file-agent", version = "1.0.0")

FILES_URL = env("FILES_URL", default = "")

# The server sees the one folder, and none of our environment.
if FILES_URL:
    files = mcp.server("files", url = FILES_URL)
else:
    files = mcp.server("files", command = ["npx", "-y", "@modelcontextprotocol/server-filesystem@2026.8.31", env("FOLDER", default = "workspace")])

# One tool with types of our own, as a component: `--start read_text_file` runs it with no model.
files.tool("read_text_file", input = record("Path", path = str), output = str)

agent(
    "assistant",
    model = env("MODEL", default = "anthropic/claude-sonnet-4-6"),
    prompt = "You look after a folder of notes. Read a file before you change it, and say what you changed.",
    tools = [files.tools(approval = "writes")],
)
