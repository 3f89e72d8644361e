from boxcap.cli import main

main()
