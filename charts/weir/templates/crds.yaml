{{- /* Templates, because Helm never upgrades a chart's crds/ folder. files/crds links to the repository's crds/. */}}
{{- if .Values.operator.enabled }}
{{- range $file := list "ratelimitrules.yaml" "customeroverrides.yaml" }}
{{- $crd := $.Files.Get (printf "files/crds/%s" $file) | required "charts/weir/files/crds must be a symbolic link to crds/; clone with core.symlinks=true" | fromYaml }}
{{- $keep := dict "helm.sh/resource-policy" "keep" "argocd.argoproj.io/sync-options" "Prune=false,Delete=false" }}
{{- $_ := merge $crd.metadata (dict "annotations" $keep "labels" (include "weir.labels" (list $ "operator") | fromYaml)) }}
---
{{ toYaml $crd }}
{{- end }}
{{- end }}
