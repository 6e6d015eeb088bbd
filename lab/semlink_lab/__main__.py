from semlink_lab.cli import main

main()
