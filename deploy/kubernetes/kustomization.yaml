apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [deployment.yaml, service.yaml]

images:
  - {name: aforo, newName: aforo, newTag: latest} # where you pushed the image

configMapGenerator:
  - name: aforo-policy
    files: [aforo.yaml]
    # With a fixed name, a new policy is reloaded in place and restarts no pod.
    options: {disableNameSuffixHash: true}
