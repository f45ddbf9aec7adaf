"""A user's workflow, in Temporal's default sandbox."""

from temporalio import workflow

with workflow.unsafe.imports_passed_through():
    from hagicode_temporal import TurnRequest, TurnWorkflow, execute_turn


@workflow.defn
class TwoTurns:
    @workflow.run
    async def run(self, request: TurnRequest) -> list[str]:
        direct = await execute_turn(request)
        child = await workflow.execute_child_workflow(TurnWorkflow.run, request, task_queue=request.queue)
        return [direct.report.text, child.report.text]
