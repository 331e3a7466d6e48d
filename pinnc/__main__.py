from pinnc.cli import main

main()
