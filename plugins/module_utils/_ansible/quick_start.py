"""A module that imports this before our other code starts in about half the time.

Ansible sends code as a zip of sources, and zipimport compiles each one twice: once only to learn its file name.
"""

from __future__ import annotations

import gc
import sys
import zipimport

from .._host import deferred

_OURS = __file__.rpartition("/_ansible/")[0]
_BUNDLED_PYROUTE2 = "/proc/self/fd/"


class _SourceImporter(zipimport.zipimporter):
    def __init__(self, path: str) -> None:
        if not path.startswith((_OURS, _BUNDLED_PYROUTE2)):
            raise ImportError(path)
        super().__init__(path)

    def get_filename(self, fullname: str) -> str:
        stem = f"{self.archive}/{self.prefix}{fullname.rpartition('.')[2]}"
        return f"{stem}/__init__.py" if self.is_package(fullname) else f"{stem}.py"


if isinstance(sys.path_importer_cache.get(_OURS), zipimport.zipimporter):
    sys.path_hooks.insert(0, _SourceImporter)
    sys.path_importer_cache.update({path: _SourceImporter(path) for path in (_OURS, f"{_OURS}/_ansible")})
    # Otherwise the collector walks all that Ansible has loaded, again and again, while our imports allocate.
    gc.freeze()
deferred.install()
