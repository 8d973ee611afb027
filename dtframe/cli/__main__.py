"""`python -m dtframe.cli` runs the program where the `dtframe` script is not on the path."""

from dtframe.cli.main import main

if __name__ == "__main__":
    main()
