# Judges the nodes' runs: the upgrade if there is a baseline, and else their health.
# Given BASELINES_OF, it only makes sure that the store knows those nodes.
apiVersion: batch/v1
kind: Job
metadata:
  generateName: gpuconform-judge-
  labels:
    app.kubernetes.io/name: gpuconform
spec:
  backoffLimit: 0
  activeDeadlineSeconds: 3600
  ttlSecondsAfterFinished: 604800
  template:
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      securityContext: { runAsNonRoot: true, runAsUser: 10001, fsGroup: 10001 }
      containers:
        - name: gpuconform
          image: "${IMAGE}"
          workingDir: /results
          env:
            - { name: OUT, value: "${OUT}" }
            - { name: BASELINE, value: "${BASELINE}" }
            - { name: POLICY, value: "${POLICY}" }
            - { name: CANARY, value: "${CANARY}" }
            - { name: AUTOSCALED, value: "${AUTOSCALED}" }
            - { name: GPUCONFORM_STORE, value: "${STORE}" }
            - { name: BASELINES_OF, value: "${BASELINES_OF}" }
          command:
            - sh
            - -ec
            - |
              [ -z "$BASELINES_OF" ] || exec gpuconform history $BASELINES_OF
              set -- "$OUT/runs" --out "$OUT/verdict"
              [ -z "$POLICY" ] || set -- "$@" --policy "$POLICY"
              [ -n "$BASELINE" ] || exec gpuconform health "$@"
              [ -z "$CANARY" ] || set -- "$@" --runner "$CANARY"
              [ -z "$AUTOSCALED" ] || set -- "$@" --autoscaled
              exec gpuconform fleet "$BASELINE/runs" "$@"
          resources:
            requests: { cpu: "2", memory: 2Gi }
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: results, mountPath: /results }
      volumes:
        - name: results
          persistentVolumeClaim: { claimName: "${CLAIM}" }
