import sys
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1] / "acp"))

from acp_stand_ins import stand_in  # noqa: F401
