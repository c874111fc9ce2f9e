"""A compiled method as data, and the cache that keeps it. Nothing here imports the graph, the compiler or a kernel."""
