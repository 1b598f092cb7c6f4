"""CTranslate2, the engine of faster-whisper. It never looks in NVIDIA's wheels."""

import os

from whycuda.binaries.pe import Pe
from whycuda.knowledge.libraries import numbered_name, parse_name
from whycuda.model.systems import System
from whycuda.model.versions import numbers
from whycuda.systems import pytorch
from whycuda.systems.nvidia import open_cudnn_parts, use_gpu
from whycuda.systems.package_dlls import dlls_in
from whycuda.systems.session import Session
from whycuda.systems.site import Site
from whycuda.systems.sources import assigned

TITLE = "CTranslate2"


def examine(site: Site, folder: str) -> list[System]:
    version = assigned(site.view.read_text(f"{folder}/version.py"), "__version__")
    cuda = "12" if numbers(version) >= (4,) else "11"
    # It imports torch if it can, and so finds what torch has loaded.
    imported = pytorch.after_import(site)
    start = imported if imported.works else Session(site)
    session = start.fork()
    session.begin_import("ctranslate2")
    if session.on_windows:
        session.windows.add_dll_directory(folder)
        for path in dlls_in(site, folder):
            session.ctypes(path)
    session.import_extension(folder, f"_ext.*{site.extension}", package="ctranslate2")
    kernel_files = session.kernel_files(since=start)
    engine = next(iter(session.loaded("ctranslate2")), None)
    gpu_build = bool(kernel_files) or not engine
    if engine and gpu_build:
        use_gpu(session, engine)
        if session.on_windows and (toolkit := site.environ.get("CUDA_PATH")):
            session.windows.set_dll_directory(os.path.join(toolkit, "bin"))
        session.open(numbered_name("cublas", cuda, site.os), caller=engine, lazy=True)
        fronts = [
            path for path in _linked_cudnn(session, engine) if path not in start.loaded("cudnn")
        ]
        for front in fronts[:1]:
            open_cudnn_parts(session, "convolutions", front=front)
    system = System(
        id="ctranslate2",
        title=TITLE,
        version=version,
        package="ctranslate2",
        folder=folder,
        modules=("ctranslate2",),
        gpu_build=gpu_build,
        cuda=cuda if gpu_build else None,
        loads=tuple(session.loads),
        kernel_files=kernel_files,
        mismatches=tuple(session.mismatches),
    )
    return [system]


def _linked_cudnn(session: Session, engine: str) -> list[str]:
    """Its Windows wheels still hold a cuDNN that it no longer uses."""
    file = session.site.view.binary(engine)
    if not isinstance(file, Pe):
        return session.loaded("cudnn")
    names = (name for name in file.needed if parse_name(name).stem == "cudnn")
    return list(filter(None, map(session.process.loaded, names)))
