"""Reading and writing benchmark_suites/, the contract between building and running."""
