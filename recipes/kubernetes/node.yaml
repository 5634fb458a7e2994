# Tests one node. jobs.sh fills in each ${NAME}, and creates one such Job for each node.
apiVersion: batch/v1
kind: Job
metadata:
  generateName: gpuconform-node-
  labels:
    app.kubernetes.io/name: gpuconform
spec:
  # A second try must not hide the first one's failure.
  backoffLimit: 0
  # This includes the wait for the node's GPUs to be free.
  activeDeadlineSeconds: 14400
  ttlSecondsAfterFinished: 604800
  template:
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
              - matchFields:
                  - { key: metadata.name, operator: In, values: ["${NODE}"] }
      tolerations:
        - { key: nvidia.com/gpu, operator: Exists }
        # A node is usually cordoned while its driver changes.
        - { key: node.kubernetes.io/unschedulable, operator: Exists }
      securityContext: { runAsNonRoot: true, runAsUser: 10001, fsGroup: 10001 }
      containers:
        - name: gpuconform
          image: "${IMAGE}"
          workingDir: /results
          env:
            - { name: NODE, value: "${NODE}" }
            - { name: GPUS, value: "${GPUS}" }
            - { name: DRIVER, value: "${DRIVER}" }
            - { name: OUT, value: "${OUT}" }
            - { name: BASELINE, value: "${BASELINE}" }
            - { name: POLICY, value: "${POLICY}" }
            - { name: CUSTOM, value: "${CUSTOM}" }
            - { name: GPUCONFORM_STORE, value: "${STORE}" }
            - { name: GATED, value: "${GATED}" }
            - { name: ACCEPT, value: "${ACCEPT}" }
          command:
            - sh
            - -ec
            - |
              set -- --runner "$NODE" --require "cuda=$GPUS" --expect-driver "$DRIVER"
              [ -z "$POLICY" ] || set -- "$@" --policy "$POLICY"
              [ -z "$CUSTOM" ] || set -- "$@" --custom "$CUSTOM"
              [ -z "$GATED" ] || set -- "$@" --gate
              if [ -n "$BASELINE" ] && [ -d "$BASELINE/runs/$NODE" ]; then
                set -- "$@" --baseline "$BASELINE/runs/$NODE"
              fi
              [ -n "$ACCEPT" ] || exec gpuconform run "$@" --trust --out "$OUT/runs/$NODE"
              status=0
              gpuconform run "$@" --trust --out "$OUT/runs/$NODE" || status=$?
              # This takes a first run or a GO. Anything else needs someone's reason.
              gpuconform accept "$OUT/runs/$NODE" --by kubernetes ${POLICY:+--policy "$POLICY"} ||
                [ "$status" != 0 ] || status=3
              exit "$status"
          resources:
            # No CPU limit: a throttled host would slow the benchmarks that use its clock.
            requests: { cpu: "4", memory: 16Gi }
            limits: { nvidia.com/gpu: "${GPUS}" }
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: results, mountPath: /results }
      volumes:
        - name: results
          persistentVolumeClaim: { claimName: "${CLAIM}" }
