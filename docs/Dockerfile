# NOT RUN under Docker: see deployment.md for what was checked.
# From the checkout's top folder: docker build -f docs/Dockerfile -t sheerplan .
FROM python:3.11-slim AS build
WORKDIR /source
COPY pyproject.toml requirements.lock README.md LICENSE ./
COPY clusters clusters
COPY planner planner
COPY static static
COPY templates templates
# The lock also has the development tools, so here it only chooses the versions.
RUN grep == requirements.lock | tr -d '\\' > constraints.txt \
    && python -m venv /opt/sheerplan \
    && /opt/sheerplan/bin/pip install --no-cache-dir --constraint constraints.txt .

FROM python:3.11-slim
COPY --from=build /opt/sheerplan /opt/sheerplan
ENV PATH=/opt/sheerplan/bin:$PATH
USER 65534:65534
EXPOSE 8000
ENTRYPOINT ["sheerplan-dashboard"]
CMD ["serve", "--host", "0.0.0.0"]
