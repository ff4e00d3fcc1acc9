"""`python -m vga_fmri`, which is how batch jobs start the BIDS App."""

from vga_fmri.cli.app import main

if __name__ == "__main__":
    raise SystemExit(main())
