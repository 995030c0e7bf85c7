"""A model that is only asked, and so may be an adapter in a folder."""

from dataclasses import dataclass, replace

from rpa_assets.sources.digests import content_identity
from rpa_assets.sources.model_files import ADAPTER, adapter_files, base_of
from rpa_assets.sources.models import ModelSource
from rpa_assets.sources.source import Resolved
from rpa_assets.storage.workspace import Workspace
from rpa_core.errors import UserError
from rpa_core.generation.weights import Weights


@dataclass(frozen=True)
class ModelOrAdapterSource(ModelSource):
    """An adapter resolves to its base's folder. It has no revision, since its own files can change under a run."""

    def find(self, workspace: Workspace, *, download: bool) -> Resolved:
        if self.revision or not self._is_adapter():
            return super().find(workspace, download=download)
        adapter = self.as_path.resolve()
        own = content_identity(workspace, adapter_files(adapter, self.name), adapter)
        name, revision = base_of(adapter)
        try:
            base = ModelSource(name, self.folder, revision).find(workspace, download=download)
        except UserError as error:
            raise UserError(f"the base that {adapter / ADAPTER} names cannot be used: {error}") from None
        return Resolved(f"{own} on {base.identity}", base.path, quirks=base.quirks)

    def weights(self, resolved: Resolved) -> Weights:
        whole = super().weights(resolved)
        return replace(whole, adapter=self.as_path.resolve()) if self._is_adapter() else whole

    def _is_adapter(self) -> bool:
        return (self.as_path / ADAPTER).exists()
