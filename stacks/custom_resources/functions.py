"""Lambda functions with their code in `lambdas/`, each with a role of its own."""

from collections.abc import Mapping

import aws_cdk as cdk
from aws_cdk import aws_lambda as lambda_
from aws_cdk import aws_logs as logs
from constructs import Construct

from ...config.model import Config
from ..core.assets import lambdas_asset
from ..core.logical_ids import pinned
from ..core.nag_suppressions import accept, accept_lint
from ..core.ssm_outputs import SsmOutputs
from ..iam.permissions import Permissions, service_role


class Functions(Construct):
    def __init__(self, scope: Construct, config: Config, data: SsmOutputs) -> None:
        super().__init__(scope, "Functions")
        self._config, self._data = config, data
        self._steps: dict[str, lambda_.Function] = {}
        self.code = lambdas_asset(self)
        cdk.Annotations.of(self).acknowledge_warning(
            "@aws-cdk/aws-lambda:codeFromBucketObjectVersionNotSpecified",
            "The key is the code's hash, so new code has a new key.",
        )
        self._logs = logs.LogGroup(
            self,
            "Logs",
            retention=logs.RetentionDays.ONE_MONTH,
            removal_policy=cdk.RemovalPolicy.DESTROY,
        )

    def role(self, scope: Construct, name: str) -> Permissions:
        role = service_role(scope, f"{name}Role", "lambda.amazonaws.com")
        permissions = Permissions(role, self._config, self._data)
        permissions.allow(["logs:CreateLogStream", "logs:PutLogEvents"], [self._logs.log_group_arn])
        return permissions

    def custom_resource(
        self,
        scope: Construct,
        name: str,
        permissions: Permissions,
        properties: dict[str, object],
        minutes: int = 15,
        suffix: str = "",
    ) -> cdk.CustomResource:
        """`minutes` is its function's timeout. The default is Lambda's maximum. Resources that
        differ only in `suffix` share a function."""
        if name not in self._steps:
            self._steps[name] = self.function(name, permissions, minutes)
        resource = cdk.CustomResource(
            scope,
            name + suffix,
            resource_type=f"Custom::Slurmtide{name}",
            service_token=self._steps[name].function_arn,
            # Without this, a function that dies blocks the stack for an hour.
            service_timeout=cdk.Duration.minutes(minutes + 1),
            properties=properties,
        )
        return pinned(resource)

    def function(
        self,
        name: str,
        permissions: Permissions,
        minutes: int,
        env: Mapping[str, str] | None = None,
    ) -> lambda_.Function:
        function = lambda_.Function(
            self,
            f"{name}Function",
            runtime=lambda_.Runtime.PYTHON_3_13,
            code=lambda_.Code.from_bucket(self.code.bucket, self.code.s3_object_key),
            handler=f"slurmtide.lambdas.{name.lower()}.handler",
            role=permissions.role,  # pyright: ignore[reportArgumentType]
            log_group=self._logs,
            memory_size=256,
            timeout=cdk.Duration.minutes(minutes),
            environment=env,
        )
        accept_lint(function, "W3005", because="The CDK adds this DependsOn, which does no harm.")
        accept(function, "L1", because="3.13 is the newest Python that slurmtide supports.")
        return pinned(function)
