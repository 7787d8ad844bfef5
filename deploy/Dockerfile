ARG PYTHON_IMAGE=python:3.11-slim

FROM ${PYTHON_IMAGE} AS build
WORKDIR /source
RUN python -m venv /opt/equiprog
ENV PATH=/opt/equiprog/bin:$PATH PIP_NO_CACHE_DIR=1 PIP_CONSTRAINT=/source/constraints.txt
# The libraries first, so that a change of code does not install them again.
COPY pyproject.toml constraints.txt ./
RUN python -c "import tomllib; project = tomllib.load(open('pyproject.toml', 'rb'))['project']; \
print(*project['dependencies'], *project['optional-dependencies']['services'], sep='\n')" > libraries.txt \
 && pip install --requirement libraries.txt
COPY . .
RUN pip install --no-deps .

FROM ${PYTHON_IMAGE} AS cpu
# LightGBM needs OpenMP, which the slim image leaves out.
RUN python -c "import ctypes; ctypes.CDLL('libgomp.so.1')" 2>/dev/null \
 || { apt-get update && apt-get install -y --no-install-recommends libgomp1 && rm -rf /var/lib/apt/lists; }
# A new volume takes the owner of the folder that it is first mounted on.
RUN useradd --uid 10001 --user-group --create-home equiprog \
 && install -d -o equiprog -g equiprog /credentials /store /gpu-locks /var/cache/equiprog
COPY --from=build /opt/equiprog /opt/equiprog
COPY deploy/credentials.sh /opt/equiprog/credentials.sh
ENV PATH=/opt/equiprog/bin:$PATH PYTHONUNBUFFERED=1 XDG_CACHE_HOME=/var/cache/equiprog \
    EQUIPROG_HEALTH_FILE=/tmp/equiprog-alive
USER equiprog
# Compiles the kernels, so that a new replica trains at once.
RUN equiprog demo --out /tmp/demo/repair && equiprog demo --train --out /tmp/demo/train && rm -r /tmp/demo
HEALTHCHECK --interval=5s --start-period=60s \
  CMD find "$EQUIPROG_HEALTH_FILE" -newermt '-60 seconds' | grep -q .
ENTRYPOINT ["equiprog"]

FROM cpu AS cuda
USER root
# Torch brings the CUDA libraries, and the driver comes from the host. PyPI's build needs driver 580, and a GPU
# newer than the V100. For others, name one of PyTorch's own builds, such as cu126.
ARG CUDA_BUILD=
COPY constraints.txt /opt/equiprog/
RUN pip install --no-cache-dir --constraint /opt/equiprog/constraints.txt torch \
    ${CUDA_BUILD:+--index-url "https://download.pytorch.org/whl/$CUDA_BUILD" --extra-index-url https://pypi.org/simple}
USER equiprog
# A torch without CUDA would leave every replica on the CPU.
RUN python -c "import torch, equiprog.models.gpu.training; assert torch.version.cuda"
