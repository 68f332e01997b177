#!/usr/bin/env python
from clusters.cli import main

if __name__ == "__main__":
    main()
