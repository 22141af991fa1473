from crystalcode.cli.main import main

main()
