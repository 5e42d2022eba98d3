# Drainsight in k9s's node view. Save this as ~/.config/k9s/plugins/drainsight.yaml, or add it to
# the plugins file that `k9s info` names. Both keys only read the cluster.
#
# k9s fills in the words in capitals. They are arguments of the shell, and never part of its script.
plugins:
  drainsight-forecast:
    shortCut: Shift-D
    description: Drain forecast
    scopes: [nodes]
    command: env
    args:
      - KUBECONFIG=$KUBECONFIG
      - CLICOLOR_FORCE=1
      - sh
      - -c
      - kubectl drainsight "$@" 2>&1 | less -R -+F
      - sh
      - forecast
      - --context=$CONTEXT
      - $NAME
  drainsight-report:
    shortCut: Shift-W
    description: Drain report
    scopes: [nodes]
    command: env
    args:
      - KUBECONFIG=$KUBECONFIG
      - CLICOLOR_FORCE=1
      - sh
      - -c
      - kubectl drainsight "$@" 2>&1 | less -R -+F
      - sh
      - show
      - --context=$CONTEXT
      - $NAME
