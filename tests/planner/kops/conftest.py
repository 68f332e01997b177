from tests.planner.kops.built import built, kops_program  # noqa: F401
