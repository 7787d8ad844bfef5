# The `equiprog` command of the running stack, for PowerShell. It sees the working folder and what is below it.
$here = $PWD.ProviderPath
# Files that Docker Desktop writes to a Windows folder are yours, whoever the container's user is.
$user = if ($env:OS -eq 'Windows_NT') { @() } else { @('--user', "$(id -u):$(id -g)") }
Push-Location -LiteralPath (Split-Path -Parent $PSScriptRoot)
try {
    docker compose --progress quiet build cli | Out-Host
    if ($LASTEXITCODE -eq 0) {
        # Tab completion writes .\study.yaml, and the container reads only forward slashes.
        $arguments = @($args | ForEach-Object { "$_".Replace('\', '/') })
        docker compose --progress quiet run --rm @user --env HOME=/tmp --env XDG_CACHE_HOME=/tmp `
            --volume "${here}:/work" --workdir /work cli @arguments
    }
} finally {
    Pop-Location
}
exit $LASTEXITCODE
