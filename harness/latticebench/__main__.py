from latticebench.cli.main import main

main()
