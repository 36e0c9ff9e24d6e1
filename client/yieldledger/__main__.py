"""`python -m yieldledger`, for where the program's folder isn't on PATH, as is usual on Windows."""

from yieldledger.cli.main import main

main()
