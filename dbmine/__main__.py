from dbmine.cli.main import main

main()
