"""Where OMP keeps its conversations."""

import os
import re
import tempfile
from pathlib import Path

from hagicode_omp._mapper import OmpMapper
from hagicode_omp._options import OmpOptions
from hagicode_pi import RpcCatalog


class OmpCatalog(RpcCatalog[OmpOptions]):
    mapper = OmpMapper
    usual_agent_dir = ".omp/agent"

    def project_folder(self) -> str:
        for start, base in [("-", str(self.home)), ("-tmp-", self.env.get("TMPDIR") or tempfile.gettempdir())]:
            if self.options.workdir.is_relative_to(real := Path(os.path.realpath(base))):
                below = "-".join(self.options.workdir.relative_to(real).parts)
                return re.sub(r"[\\:]", "-", start + below) if below else start.removesuffix("-") or "-"
        return super().project_folder()
