from moto.ec2.models.instance_types import INSTANCE_TYPES

from planner import api


def test_every_listed_type_is_as_describe_instance_types_reported_it():
    """moto ships a recording of that call."""
    assert "m5.large" in {each.name for each in api.instance_types()}
    for each in api.instance_types():
        row = INSTANCE_TYPES[each.name]
        assert (each.name, each.vcpus, each.memory * 1024, each.architecture) == (
            row["InstanceType"],
            row["VCpuInfo"]["DefaultVCpus"],
            row["MemoryInfo"]["SizeInMiB"],
            row["ProcessorInfo"]["SupportedArchitectures"][-1],
        )
