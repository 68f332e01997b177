"""A form posts all its fields, so one that was opened earlier would undo later changes."""

from typing import Any

from django import forms
from django.core import signing
from django.db.models import Model
from django.utils.html import format_html

OPENED_WITH = "opened_with"


class EditForm(forms.ModelForm):  # type: ignore[type-arg]
    """Carries the values that it was opened with, and is invalid once the row has others.

    Bind it to a row that was read under `global_lock`, and save it under that lock.
    """

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if self.instance.pk:
            self.fields[OPENED_WITH] = forms.CharField(
                required=False, widget=forms.HiddenInput, initial=self._signed_values
            )

    def clean(self) -> None:
        super().clean()
        if not (signed := self.cleaned_data.get(OPENED_WITH)):
            return
        self.data = data = dict(self.data.items())
        data[OPENED_WITH] = self._signed_values()
        try:
            opened = signing.loads(signed, salt=OPENED_WITH)
        except signing.BadSignature:
            raise forms.ValidationError(
                f"Sheerplan can't tell whether {self.instance} has changed since you opened this "
                "page, so nothing was saved. Compare it in another tab, then save again."
            ) from None
        changes = []
        for name, now in self._stored().items():
            was, typed = opened.get(name, self._in_words(name, None)), self._typed(name)
            if now in (was, typed):
                continue
            change = f"changed from {was} to {now}."
            if typed == was:
                data[name] = self.fields[name].prepare_value(self[name].initial)
            else:
                change += f" Saving again replaces that with yours, {typed}."
            changes.append(format_html("<b>{}</b> {}", self[name].label, change))
        if changes:
            raise forms.ValidationError(
                [
                    "Someone made changes after you opened this page, so nothing was saved.",
                    *changes,
                    "The form now shows the current values, except where you changed them. "
                    "Check it, then save again.",
                ]
            )

    def describes(self, row: Model) -> bool:
        """Whether the row has all that was typed, as after the first click of a double click."""
        again = type(self)(self.data, instance=row)
        stored = again._stored()
        return again.is_valid() and stored == {name: again._typed(name) for name in stored}

    def _stored(self) -> dict[str, str]:
        return {
            field.name: self._in_words(field.name, field.initial)
            for field in self.visible_fields()
            if field.widget_type != "password"
        }

    def _signed_values(self) -> str:
        return signing.dumps(self._stored(), salt=OPENED_WITH, compress=True)

    def _typed(self, name: str) -> str:
        return self._in_words(name, self.cleaned_data.get(name, self[name].data))

    def _in_words(self, name: str, value: object) -> str:
        field = self.fields[name]
        if isinstance(field, forms.BooleanField):
            return "ticked" if value else "unticked"
        text = "" if value is None else str(field.prepare_value(value))
        labels = {str(key): label for key, label in getattr(field, "choices", ())}
        return f"“{labels.get(text, text)}”" if text else "empty"
