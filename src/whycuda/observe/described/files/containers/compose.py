"""Reads a Compose file: each service's image or build, and whether it asks for a GPU."""

import os
import re
from collections.abc import Iterator
from typing import Any

from msgspec.structs import replace

from whycuda.host.shell.variables import UNKNOWN, Variables, variables_set_by
from whycuda.knowledge.catalogue import system_of
from whycuda.model.description import Place, Service
from whycuda.model.findings import Unchecked
from whycuda.model.setups import Choices, Setup
from whycuda.observe.described.files.conditions import check_selected
from whycuda.observe.described.files.containers.dockerfile import read_dockerfile
from whycuda.observe.described.files.containers.stage import Stage
from whycuda.observe.projects.texts import LARGEST_EDITED, Includes, Malformed, read_text
from whycuda.observe.projects.yaml_values import (
    Text,
    list_at,
    load_mapping,
    mapping_at,
    text_at,
)

Settings = dict[Text, Any]

_MOST_SERVICES, _DEEPEST_EXTENDS = 200, 10
_RESERVATIONS = ("deploy", "resources", "reservations")


def read_compose(path: str, text: str, choices: Choices) -> list[Setup]:
    """Return a setup for each service that has to do with a GPU, or for the selected ones."""
    compose = _Compose(path, text, choices)
    check_selected(choices, compose.services)
    setups = [compose.setup_of(name) for name in compose.services if name in choices.selected]
    if not setups:
        every = [compose.setup_of(name) for name in compose.services]
        setups = list(filter(_concerns_gpu, every)) or every
    return [replace(it, unchecked=(*it.unchecked, *compose.unread)) for it in setups]


def _concerns_gpu(setup: Setup) -> bool:
    service, image = setup.description.service, setup.description.image
    assert service and image
    has_framework = any(system_of(it.name) for it in setup.description.packages)
    is_meant = service.asks_for_gpu or image.for_gpu
    return is_meant or (has_framework and not service.others_ask)


class _Compose:
    def __init__(self, path: str, text: str, choices: Choices) -> None:
        self._path, self._choices = path, replace(choices, selected=())
        self._includes = Includes({path: text})
        self.unread = self._includes.unread
        self._files = {path: load_mapping(text)}
        own = self._services_in(path)
        if not 0 < len(own) <= _MOST_SERVICES:
            raise Malformed(
                f"it has over {_MOST_SERVICES} services" if own else "it has no `services`"
            )
        if included := [it for it in self._files[path] if it == "include"]:
            what = f"the files that {Place(path, included[0].line)} includes"
            self.unread.append(Unchecked(what, "give each to `--from`"))
        settings = self._beside(".env")
        values = variables_set_by(self._includes(settings)) if os.path.isfile(settings) else {}
        self._variables = Variables(values | choices.build_args, unset=UNKNOWN)
        # Compose applies this file by itself.
        override = "{}.override{}".format(*os.path.splitext(path))
        later = self._services_in(override) if os.path.isfile(override) else {}
        self.services = {
            name: _merged(self._extended(path, it), later.get(name)) for name, it in own.items()
        }
        self._asking = {name for name, it in self.services.items() if self._asks_for_gpu(it)}

    def setup_of(self, name: Text) -> Setup:
        settings, place = self.services[name], Place(self._path, name.line)
        setup = (
            self._built(settings, place) if "build" in settings else self._pulled(settings, place)
        )
        image = setup.description.image
        overrides = {"NVIDIA_DISABLE_REQUIRE", "NVIDIA_REQUIRE_CUDA"}
        if image and not overrides.isdisjoint(self._pairs(settings, "environment")):
            image = replace(image, checks_driver=False)
        service = Service(
            name=str(name),
            place=place,
            asks_for_gpu=name in self._asking,
            others_ask=bool(self._asking - {name}),
        )
        title = os.path.normpath(self._path)
        described = replace(setup.description, title=title, image=image, service=service)
        return replace(setup, description=described)

    def _pulled(self, settings: Settings, place: Place) -> Setup:
        written = text_at(settings, "image")
        name = self._value(written)
        place = replace(place, line=written.line or place.line)
        stage = Stage.of_image(str(written) if UNKNOWN in name else name, place, self._choices)
        return stage.as_setup(self._path)

    def _built(self, settings: Settings, place: Place) -> Setup:
        build = mapping_at(settings, "build")
        context = self._beside(self._value(text_at(settings, "build") or text_at(build, "context")))
        file = os.path.join(context, self._value(text_at(build, "dockerfile")) or "Dockerfile")
        given = {key: it for key, it in self._pairs(build, "args").items() if UNKNOWN not in it}
        choices = replace(
            self._choices,
            selected=tuple(filter(None, [self._value(text_at(build, "target"))])),
            build_args=given | self._choices.build_args,
        )
        try:
            if inline := text_at(build, "dockerfile_inline"):
                text = "\n" * inline.line + inline.replace("$$", "$")
                return read_dockerfile(self._path, text, choices, context)
            file = os.path.normpath(file)
            return read_dockerfile(file, read_text(file, LARGEST_EDITED), choices, context)
        except Malformed as error:
            setup = Stage.of_image("", place, self._choices).as_setup(self._path)
            why = f"its Dockerfile was not read: {error}"
            return replace(setup, unchecked=(Unchecked(f"the build at {place}", why),))

    def _asks_for_gpu(self, settings: Settings) -> bool:
        """Whether it has any of the forms of request. One that a variable decides counts."""
        reserved = list_at(settings, *_RESERVATIONS, "devices")
        return bool(
            settings.get(Text("gpus"))
            or "device_requests" in settings
            or self._value(text_at(settings, "runtime")) not in ("", "runc")
            or list_at(settings, *_RESERVATIONS, "generic_resources")
            or any(_names_gpu(it) for it in (*reserved, *list_at(settings, "devices")))
            or "extends" in settings
        )

    def _pairs(self, settings: Settings, key: str) -> dict[str, str]:
        """Return a mapping, or a list of `NAME=VALUE`. A name alone takes its value from .env."""
        listed = (it.partition("=")[::2] for it in list_at(settings, key) if isinstance(it, str))
        mapped = ((name, text_at(settings, key, name)) for name in mapping_at(settings, key))
        return {str(name): self._value(it or f"${name}") for name, it in (*listed, *mapped)}

    def _value(self, text: str) -> str:
        return self._variables.expand(text[:1000], quote='"')

    def _beside(self, name: str, file: str | None = None) -> str:
        return os.path.normpath(os.path.join(os.path.dirname(file or self._path), name))

    def _services_in(self, path: str) -> Settings:
        if path not in self._files:
            try:
                self._files[path] = load_mapping(self._includes(path))
            except Malformed as error:
                self._files[path] = {}
                self.unread.append(Unchecked(f"the services in {path}", str(error)))
        return mapping_at(self._files[path], "services")

    def _extended(self, path: str, service: object, depth: int = 0) -> Settings:
        """Return a service with what it extends. `extends` stays where that cannot be found."""
        own = mapping_at(service)
        name = text_at(own, "extends") or text_at(own, "extends", "service")
        file = self._beside(other, path) if (other := text_at(own, "extends", "file")) else path
        base = self._services_in(file).get(name) if name and depth < _DEEPEST_EXTENDS else None
        if base is None:
            return own
        rest = {key: it for key, it in own.items() if key != "extends"}
        return _merged(self._extended(file, base, depth + 1), rest)


def _merged(base: Settings, later: object, depth: int = 0) -> Settings:
    merged = dict(base)
    for key, value in mapping_at(later).items():
        goes_deeper = isinstance(base.get(key), dict) and isinstance(value, dict)
        is_read = key in ("build", "args", "environment", *_RESERVATIONS) and depth < 3
        merged[key] = _merged(base[key], value, depth + 1) if goes_deeper and is_read else value
    return merged


def _names_gpu(device: object) -> bool:
    return any(re.search(r"nvidia|gpu|compute|dxg|\$", it) for it in _texts(device))


def _texts(device: object) -> Iterator[str]:
    for value in (device, *mapping_at(device).values()):
        yield from (
            it for it in (value if isinstance(value, list) else [value]) if isinstance(it, str)
        )
