# Up to one for each partition is of use.
apiVersion: apps/v1
kind: Deployment
metadata: { name: firstcome-worker }
spec:
  replicas: 2
  selector: { matchLabels: { app: firstcome-worker } }
  strategy: { rollingUpdate: { maxUnavailable: 0 } }
  template:
    metadata: { labels: { app: firstcome-worker } }
    spec:
      automountServiceAccountToken: false
      # Kubernetes would otherwise set FIRSTCOME_ variables of its own for each Service.
      enableServiceLinks: false
      securityContext: { runAsNonRoot: true, runAsUser: 65534, seccompProfile: { type: RuntimeDefault } }
      terminationGracePeriodSeconds: 30
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector: { matchLabels: { app: firstcome-worker } }
      containers:
        - name: worker
          image: firstcome:0.2.0
          args: [worker]
          envFrom: [{ secretRef: { name: firstcome } }]
          securityContext: { allowPrivilegeEscalation: false, capabilities: { drop: [ALL] } }
          resources: { requests: { cpu: "500m", memory: 128Mi }, limits: { memory: 1Gi } }
          ports: [{ name: metrics, containerPort: 9090 }]
          startupProbe: { httpGet: { path: /healthz, port: metrics }, periodSeconds: 2, failureThreshold: 60 }
          livenessProbe: { httpGet: { path: /healthz, port: metrics }, timeoutSeconds: 5 }
          readinessProbe: { httpGet: { path: /readyz, port: metrics }, timeoutSeconds: 5 }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: { name: firstcome-worker }
spec: { maxUnavailable: 1, selector: { matchLabels: { app: firstcome-worker } } }
