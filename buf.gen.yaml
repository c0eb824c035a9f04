version: v2
clean: true
inputs:
  - directory: proto
plugins:
  - local: protoc-gen-es
    out: src/wire/gen
    opt: [target=ts, import_extension=js]
