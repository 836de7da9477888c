app("docs-search", version = "1.0.0")

# By default it searches agrun's own manual.
search_docs = rag(
    "search_docs",
    description = "Searches the documentation by keywords, and gives the best passages with their sources.",
    folder = env("DOCS", default = "../../docs"),
    top_k = 5,
)

mcp.expose(search_docs, instructions = "Search before you answer a question about this project, and cite each source.")
