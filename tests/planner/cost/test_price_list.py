import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from planner.aws.access import Access
from planner.cost import fetch_prices
from planner.cost.prices import built_in_prices
from tests.planner.cost.test_estimates import plan_of

PLAN = plan_of(
    ("instance", "m6i.large", 0, 1),
    ("spot", "m6i.large", 0, 1),
    ("volume", "gp3", 0, 20),
    ("nat", "", 0, 1),
    ("balancer", "", 0, 1),
)
LINUX = {
    "operatingSystem": "Linux",
    "tenancy": "Shared",
    "preInstalledSw": "NA",
    "capacitystatus": "Used",
}


def product(usage_type, price, region="eu-west-1", **attributes):
    return {
        "product": {"attributes": {"usagetype": usage_type, "regionCode": region, **attributes}},
        "terms": {"OnDemand": {"t": {"priceDimensions": {"d": {"pricePerUnit": {"USD": price}}}}}},
    }


class PriceList(BaseHTTPRequestHandler):
    """GetProducts, with one product to a page."""

    def do_POST(self):
        asked = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        status, reply = 400, {"__type": "AccessDeniedException", "message": "not allowed"}
        if self.server.products is not None:
            wanted = {f["Field"]: f["Value"] for f in asked["Filters"]}.items()
            found = [
                p for p in self.server.products if wanted <= p["product"]["attributes"].items()
            ]
            at = int(asked.get("NextToken", 0))
            status, reply = 200, {"PriceList": [json.dumps(p) for p in found[at : at + 1]]}
            if at + 1 < len(found):
                reply["NextToken"] = str(at + 1)
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(reply).encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def prices_from():
    with HTTPServer(("127.0.0.1", 0), PriceList) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()

        def fetch(products, known=None):
            server.products = products
            return fetch_prices(
                Access(sandbox_url=f"http://127.0.0.1:{server.server_port}"), PLAN, known
            )

        yield fetch
        server.shutdown()


def test_each_price_is_picked_from_among_its_look_alikes(prices_from):
    m6i = {"instanceType": "m6i.large", **LINUX}
    prices = prices_from(
        [
            product("BoxUsage:m6i.large", "0.5", region="us-east-1", **m6i),
            product("EU-BoxUsage:m6i.large", "0.9", **m6i | {"operatingSystem": "Windows"}),
            product("EU-BoxUsage:m6i.large", "0.11", **m6i),
            product("EU-EBS:VolumeUsage.gp3", "0.09", productFamily="Storage", volumeApiName="gp3"),
            product("EU-NatGateway-Bytes", "0.07", productFamily="NAT Gateway"),
            product("EU-RegionalNatGateway-Hours", "0.06", productFamily="NAT Gateway"),
            product("EU-NatGateway-Hours", "0.05", productFamily="NAT Gateway"),
            product("EU-LoadBalancerUsage", "0.00", productFamily="Load Balancer-Network"),
        ]
    )
    assert prices.rates == {"instance/m6i.large": 0.11, "volume/gp3": 0.09, "nat": 0.05}
    assert (prices.region, prices.source) == ("eu-west-1", "AWS Price List API")


@pytest.mark.parametrize("products", [None, []], ids=["refused", "region unknown"])
def test_the_built_in_table_is_the_fallback(prices_from, products):
    assert prices_from(products) == built_in_prices()


def test_only_todays_prices_of_the_same_region_are_not_asked_for_again(prices_from):
    def nat_at(price):
        return [product("EU-NatGateway-Hours", price, productFamily="NAT Gateway")]

    known = prices_from(nat_at("0.05"))
    assert prices_from(nat_at("0.06"), known).rates == {"nat": 0.05}
    for other in ({"date": "2020-01-01"}, {"region": "us-east-1"}, {"source": "A table"}):
        assert prices_from(nat_at("0.06"), known.model_copy(update=other)).rates == {"nat": 0.06}
