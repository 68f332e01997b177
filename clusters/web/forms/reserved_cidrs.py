from ipaddress import IPv4Interface

from django import forms


class ReservedCidrForm(forms.Form):
    cidr = forms.CharField(
        label="CIDR block",
        max_length=100,
        widget=forms.TextInput({"class": "mono", "placeholder": "10.50.0.0/16"}),
        error_messages={"required": "Enter a CIDR block, such as 10.50.0.0/16."},
    )
    name = forms.CharField(
        label="Reserved for",
        max_length=100,
        widget=forms.TextInput({"placeholder": "Head office"}),
        error_messages={"required": "Say what uses this CIDR block."},
    )

    def clean_cidr(self) -> str:
        text = self.cleaned_data["cidr"]
        try:
            block = IPv4Interface(text if "/" in text else "")
        except ValueError:
            raise forms.ValidationError("Enter an IPv4 CIDR block, such as 10.50.0.0/16.") from None
        if block.ip != block.network.network_address:
            raise forms.ValidationError(f"{block} has host bits set. Did you mean {block.network}?")
        if not block.network.prefixlen:
            raise forms.ValidationError("That would leave no address for any cluster.")
        return str(block.network)
