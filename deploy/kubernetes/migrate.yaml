# Run it to its end before the others, for each new version.
apiVersion: batch/v1
kind: Job
metadata: { name: firstcome-migrate }
spec:
  backoffLimit: 4
  ttlSecondsAfterFinished: 600
  template:
    spec:
      automountServiceAccountToken: false
      # Kubernetes would otherwise set FIRSTCOME_ variables of its own for each Service.
      enableServiceLinks: false
      securityContext: { runAsNonRoot: true, runAsUser: 65534, seccompProfile: { type: RuntimeDefault } }
      restartPolicy: Never
      containers:
        - name: migrate
          image: firstcome:0.2.0
          args: [migrate]
          envFrom: [{ secretRef: { name: firstcome } }]
          securityContext: { allowPrivilegeEscalation: false, capabilities: { drop: [ALL] } }
