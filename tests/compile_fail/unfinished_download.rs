use stridekit::*;

fn peek(host: &mut ViewRef<f64, 1, LayoutRight, Pinned>, gpu: &ViewRef<f64, 1, LayoutRight, Device>) -> Result<f64> {
    transfer_scope(|scope| {
        scope.download(&mut *host, gpu)?;
        Ok(host[[0]])
    })
}

fn main() {}
