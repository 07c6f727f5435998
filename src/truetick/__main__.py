from truetick.cli.main import main

main()
