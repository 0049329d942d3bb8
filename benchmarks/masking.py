"""How often masking alters real source files. Each hit is printed, for you to judge."""

import random
import sysconfig
from pathlib import Path

from promptsteps.production.personal_data import spans

FILES = 300


def main(seed=2):
    root = Path(sysconfig.get_path("purelib"))
    files = sorted(path for path in root.rglob("*.py") if path.stat().st_size)
    altered = 0
    print(f"Masking {FILES} of the {len(files):,} Python files installed, seed {seed}")
    for path in random.Random(seed).sample(files, FILES):
        text = path.read_text("utf-8", "replace")
        if hits := sorted({text[start:end] for start, end, _ in spans(text)}):
            altered += 1
            print(f"  {path.relative_to(root)}: {len(hits)}, {hits[:8]!a}")
    print(f"  {altered} files altered ({altered / FILES:.1%}), rightly or wrongly")


if __name__ == "__main__":
    main()
