#!/usr/bin/env python
import sys
from pathlib import Path

if __name__ == "__main__":
    root = Path(__file__).resolve().parent
    sys.path[1:1] = [str(root / "platform"), str(root / "templates")]
    from pickwise.cli.main import main

    main()
