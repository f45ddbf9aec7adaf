"""Where OMP keeps its conversations."""

import base64
import os
import re
import tempfile
from pathlib import Path

from hagicode.plugin import Frame, as_str
from hagicode_omp._mapper import OmpMapper
from hagicode_omp._options import OmpOptions
from hagicode_pi import RpcCatalog


class OmpCatalog(RpcCatalog[OmpOptions]):
    mapper = OmpMapper
    usual_agent_dir = ".omp/agent"

    def inlined(self, name: str, value: Frame) -> Frame:
        for key in ("data", "image_url", "url"):
            if found := re.fullmatch(r"blob:sha256:([0-9a-f]{64})", as_str(value.get(key))):
                blob = self.store(self.agent_dir()).read(f"blobs/{found[1]}")
                return value | {key: (base64.b64encode(blob) if key == "data" else blob).decode(errors="replace")}
        return value

    def project_folder(self) -> str:
        for start, base in [("-", str(self.home)), ("-tmp-", self.env.get("TMPDIR") or tempfile.gettempdir())]:
            if self.options.workdir.is_relative_to(real := Path(os.path.realpath(base))):
                below = "-".join(self.options.workdir.relative_to(real).parts)
                return re.sub(r"[\\:]", "-", start + below) if below else start.removesuffix("-") or "-"
        return super().project_folder()
