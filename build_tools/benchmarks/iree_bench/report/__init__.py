"""Views of results and comparisons: the terminal, Markdown, HTML and JUnit."""
