"""/datasets."""

from fastapi import APIRouter, Request
from fastapi.concurrency import run_in_threadpool
from starlette.datastructures import UploadFile

from semlink.errors import ConflictError, InvalidInputError
from semlink_tx.trials.datasets import Offered, Uploaded
from semlink_tx.trials.unpacking import MAX_FILES
from semlink_tx.trials.worker import Worker

FILES = {
    "type": "array",
    "items": {"type": "string", "format": "binary"},
    "description": "Images, arrays, clips, text files of a sentence a line, or zip archives.",
}
TITLE = {"type": "string", "description": "Its name for people; by default that of its files or folder."}
KIND = {"type": "string", "description": "The kind of source to keep; else the first found.", "example": ""}
UPLOAD_FORM = {
    "requestBody": {
        "required": True,
        "content": {
            "multipart/form-data": {
                "schema": {"type": "object", "properties": {"files": FILES, "title": TITLE, "kind": KIND}}
            }
        },
    }
}


def _name_of(file: UploadFile) -> str:
    """A form sends a quotation mark in a file's name as %22, by the HTML standard."""
    return (file.filename or "unnamed").replace("%22", '"')


def dataset_routes(worker: Worker) -> APIRouter:
    router = APIRouter(prefix="/datasets", tags=["trials"])

    @router.get("", response_model_exclude_none=True)
    def list_datasets() -> list[Offered]:
        """The names that a trial's `dataset` takes."""
        return worker.datasets.offered()

    @router.post("", status_code=201, openapi_extra=UPLOAD_FORM)
    async def upload_dataset(request: Request) -> Uploaded:
        """A sub-folder in a file's name is its class."""
        async with request.form(max_files=MAX_FILES, max_fields=10) as form:
            files = [file for file in form.getlist("files") if isinstance(file, UploadFile)]
            title, kind = form.get("title", ""), form.get("kind", "")
            if (
                not files
                or not (isinstance(title, str) and isinstance(kind, str))
                or len(files) + ("title" in form) + ("kind" in form) != len(form.multi_items())
            ):
                raise InvalidInputError(
                    "/datasets takes only files, a title and a kind, as in curl -F files=@images.zip"
                )
            named = [(_name_of(file), file.file) for file in files]
            return await run_in_threadpool(worker.datasets.add, named, title, kind or None)

    @router.delete("/{name}", status_code=204)
    def delete_dataset(name: str) -> None:
        """Remove an upload. The results of its trials remain."""
        if name in worker.store.active().values():
            raise ConflictError("a trial that has not ended needs this data set")
        worker.datasets.remove(name)

    return router
